actions:
  - name: payment.refund
    commandTargetField: paymentId
    summary: "Refund {{ money(input.cents, 'EUR') }} of {{ input.paymentId }}"
rules:
  - name: small-refunds
    action: payment.refund
    when: input.cents <= 10000
    then: allow
