# A script stands in for Claude Code, and prints its events.
git loop init --check 'grep -q shop README.md'
cat >~/client <<'END'
#!/bin/sh
echo 'Prices are in euros.' >>README.md
cat <<'EVENTS'
{"type": "system", "subtype": "init", "session_id": "1"}
{"type": "assistant", "message": {"content": [{"type": "text", "text": "I will see what the README says now."}, {"type": "tool_use", "name": "Bash", "input": {"command": "cat README.md"}}]}}
{"type": "user", "message": {"content": [{"type": "tool_result", "content": "A shop."}]}}
{"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Edit", "input": {"file_path": "README.md"}}]}}
{"type": "assistant", "message": {"content": [{"type": "text", "text": "{\"status\": \"done\", \"summary\": \"The README names the currency.\"}"}]}}
{"type": "result", "subtype": "success", "result": "{\"status\": \"done\"}"}
EVENTS
END
chmod +x ~/client
git config loop.agent.claude.command ~/client
