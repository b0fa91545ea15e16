# Plan: three steps, each approved by a person. The same fields load as JSON.
goal: Reject expired tokens
constraints: [Keep the signature of is_valid]
success_criteria: [A token past its expiry is refused]
verify_targets: [all]
plan_steps:
  - step_id: 1
    action: Add a function that says whether a token has expired.
    verification: "`python3 -m compileall -q .`"
    risk_level: LOW
    expected_output: A new function, which nothing calls yet.
  - step_id: 2
    action: Refuse an expired token in is_valid, and test that.
    verification: unit
    risk_level: MED
    rollback: Take the call out again.
  - step_id: 3
    action: Describe expiry in the README.
    verification: Read the new paragraph.
    risk_level: LOW
