actions:
  - name: payment.refund
    summary: "Refund {{ money(input.cents, 'EUR') }} of {{ input.paymentId }}"

rules:
  - name: small-refunds
    action: payment.refund
    when: input.cents <= 10000
    then: allow
  - name: large-refunds
    action: payment.*
    when: input.cents > 100000
    then: hold
    policy: { quorum: 2, approverScope: "finance:approve" }
  - name: daily-total
    action: payment.refund
    limit: { sum: input.cents, per: principal.id, within: 24h, max: 50000 }
    then: hold
  - name: embargo
    action: "*"
    when: has(input.country) && input.country == 'XX'
    then: deny
    message: We do not trade there.

tests:
  - name: a small refund runs
    action: payment.refund
    input: { paymentId: pay_17, cents: 10000 }
    expect: allow
  - name: the day's total is a limit
    action: payment.refund
    input: { paymentId: pay_17, cents: 10000 }
    used: { daily-total: 45000 }
    expect: hold
    rule: daily-total
  - name: a large refund needs two people
    action: payment.refund
    input: { paymentId: pay_17, cents: 150000 }
    expect: hold
    quorum: 2
