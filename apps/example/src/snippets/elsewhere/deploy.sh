cat > deploy.yaml <<'END'
actions:
  - { name: site.deploy, maxDeadline: 1h }
END

deploy() {
  countersign run site.deploy --rules deploy.yaml --key v1.4.0 -- echo "Deploying v1.4.0"
}

deploy # Held: it names the request, and exits with 125.

id=$(countersign approvals list --status pending | awk 'NR == 2 { print $1 }')
countersign approvals approve "$id" --yes

deploy # Prints "Deploying v1.4.0".
deploy # Runs nothing, and exits with 0 as it did the first time.
