rules:
  - { name: everyday, action: shell.run, command: [git status, git diff, npm test, ls, cat], then: allow }
  - { name: no-push, action: shell.run, command: [git push], then: deny }
  - { name: sources, action: file.write, path: ["src/**"], then: allow }
  - { name: secrets, action: [shell.run, file.read, file.write], path: ["/**/.env"], then: hold }

tests:
  - { action: shell.run, input: { command: "git status && npm test 2>&1", cwd: /shop }, expect: allow }
  - { action: shell.run, input: { command: "git status; rm -r src", cwd: /shop }, expect: hold }
  - { action: shell.run, input: { command: "ls $(rm -r src)", cwd: /shop }, expect: hold }
  - { action: shell.run, input: { command: "cat .env", cwd: /shop }, expect: hold, rule: secrets }
  - { action: shell.run, input: { command: "sh -c 'git -C . push'", cwd: /shop }, expect: deny }
  - { action: file.write, input: { path: /shop/src/cart.ts, cwd: /shop }, expect: allow }
  - { action: file.write, input: { path: /shop/src/../package.json, cwd: /shop }, expect: hold }
