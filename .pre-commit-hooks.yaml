- id: git-loop-gate
  name: git loop gate
  description: Refuse a push of commits that are not accepted work. Give the root of trust in args.
  entry: git-loop hook pre-commit-framework
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
