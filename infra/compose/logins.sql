-- For psql, after roles.sql. The passwords come from its environment, and so stay off its command line.
\getenv owner_password OWNER_PASSWORD
\getenv app_password APP_PASSWORD
alter role countersign_owner password :'owner_password';
alter role countersign_app password :'app_password';

-- An abandoned transaction that has appended would hold back every exporter.
alter role countersign_app set idle_in_transaction_session_timeout = '5min';
