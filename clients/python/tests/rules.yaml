actions:
  - name: pay
  - name: held
  - { name: long, deadline: 2s, maxDeadline: 1h }
  - { name: short, deadline: 1s }
rules:
  - { name: free, action: [pay, long, short], then: allow }
