# Graph: one writer adds a failing test, and another, which may not touch the tests, makes it pass.
nodes:
  - id: scout
    role: scout
    complexity: LOW
    prompt: Find the cause of the fault, and the tests that come nearest to it.
  - id: test
    role: implementer
    depends_on: [scout]
    write_policy: exclusive
    allowed_paths: [tests/]
    prompt: Add a test that fails because of the fault. Do not mend the fault.
  - id: fix
    role: implementer
    complexity: HIGH
    depends_on: [test]
    write_policy: exclusive
    forbidden_paths: [tests/]
    prompt: Mend the cause, so that the new test passes.
  - id: verify
    role: verifier
    depends_on: [fix]
    checks: [all]
