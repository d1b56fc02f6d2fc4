rules:
  - name: small-refunds
    action: "*.refund" # payment.refund in code, mcp.payments.refund through the gateway
    when: input.cents <= 10000
    then: allow
  - name: large-refunds
    action: "*.refund"
    when: input.cents > 100000
    then: hold
    policy: { quorum: 2 }
  - name: daily-total
    action: "*.refund"
    limit: { sum: input.cents, per: principal.id, within: 24h, max: 50000 }
    then: hold
