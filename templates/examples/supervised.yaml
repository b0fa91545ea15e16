# Graph: a plan that you approve, the change, its checks, and a reviewer.
nodes:
  - id: plan
    role: planner
    complexity: HIGH
    approval: true
    prompt: Lay out the smallest change that meets the goal, file by file, with its tests and its risks.
  - id: implement
    role: implementer
    complexity: HIGH
    depends_on: [plan]
    allowed_paths: ["*"]
    prompt: Make the planned change, with its tests.
  - id: verify
    role: verifier
    depends_on: [implement]
    checks: [all]
  - id: review
    role: reviewer
    complexity: HIGH
    depends_on: [verify]
    prompt: Find where the change departs from the plan, is wrong, or weakens a check.
