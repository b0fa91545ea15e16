# Graph: a draft, two reviews of it side by side, and a second pass that answers them.
nodes:
  - id: draft
    role: implementer
    write_policy: exclusive
    prompt: Make the change, with its tests.
  - id: correctness
    role: reviewer
    complexity: HIGH
    depends_on: [draft]
    prompt: Find inputs for which the change is wrong.
  - id: simplicity
    role: reviewer
    complexity: MED
    depends_on: [draft]
    prompt: Find what the change repeats, or does not need.
  - id: answer
    role: implementer
    depends_on: [correctness, simplicity]
    write_policy: exclusive
    prompt: Act on each finding that holds, and say why the others do not.
  - id: verify
    role: verifier
    depends_on: [answer]
    checks: [all]
