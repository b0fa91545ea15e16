"""The network as an allow list.

A job never connects to the outside itself. `gateway.py`, in our own process, does that for it, and only to what is
listed. How a job's connections get to the gateway depends on the sandbox:

  A network of its own   `listeners.py` opens the listed ports inside it, and `names.py` answers its DNS questions.
  Landlock alone         `broker.py` takes over each `connect` and `bind`. Hosts are reached through `proxy.py`.
  Seatbelt               The profile allows loopback only. Hosts are reached through `proxy.py`.
"""
