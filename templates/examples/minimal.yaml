# Graph: make the change, and verify it.
nodes:
  - id: implement
    role: implementer
    allowed_paths: ["*"]
    prompt: Make the change.
  - id: verify
    depends_on: [implement]
    checks: [all]
