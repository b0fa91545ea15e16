# Graph: a change, its checks, and two reviewers side by side, whose objections go back to the writer.
nodes:
  - id: draft
    role: implementer
    allowed_paths: ["*"]
    prompt: Make the change, with its tests.
  - id: verify
    role: verifier
    depends_on: [draft]
    checks: [all]
  - id: correctness
    role: reviewer
    complexity: HIGH
    depends_on: [verify]
    prompt: Find inputs for which the change is wrong.
  - id: simplicity
    role: reviewer
    complexity: MED
    depends_on: [verify]
    prompt: Find what the change repeats, or does not need.
