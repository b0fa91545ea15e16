"""Every rule that decides verified, accepted, covered and checked. Nothing here reads a file, a clock or git.

Read it in this order:

  What is stored     stored, policy, records/
  What is believed   sshsig, trust (the chain of policies, revocation), chain (which records are good)
  A task's state     task, fold; steps, step_fold; limits, next_step
  Verified           checks (which apply), scope, paths, test_results, verdict, tested
  Accepted           review (who may accept), code_owners, approvals, criteria
  Covered, checked   proof, reach (on which branch, in whose paths), gate
  What may leave     sharing

The rest of the program gathers facts, asks these functions, and signs or refuses as they answer.
"""
