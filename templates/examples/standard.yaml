# Graph: agree on the result, read the code, plan, implement, verify, and sum up.
nodes:
  - id: contract
    role: planner
    complexity: MED
    prompt: State what must be true when the goal is met, what must not change, and how each point can be checked.
  - id: scout
    role: scout
    complexity: LOW
    prompt: Find the code, tests and conventions that bear on the goal.
  - id: plan
    role: planner
    complexity: HIGH
    depends_on: [contract, scout]
    prompt: Lay out the smallest change that meets the contract, file by file, with its tests.
  - id: implement
    role: implementer
    complexity: HIGH
    depends_on: [plan]
    write_policy: exclusive
    allowed_paths: ["*"]
    prompt: Make the planned change, with its tests.
  - id: verify
    role: verifier
    depends_on: [implement]
    executor: shell
    checks: [all]
  - id: closeout
    role: closeout
    complexity: LOW
    depends_on: [verify]
    prompt: Go through the contract point by point. Say what was met and by what evidence, and what a person should still check.
