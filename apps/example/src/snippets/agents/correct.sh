countersign envelope open --worker ana --task T-7
countersign tokens create --for agent:claude-code --worker ana --task T-7 >agent.token    # for the hook's --token-file

countersign envelope instruct "Leave the migrations alone." --worker ana --task T-7
countersign envelope confine --packages file.read --worker ana --task T-7
