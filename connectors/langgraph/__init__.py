"""Approvals and tool calls in what LangGraph stores.

1. A store gives `threads` of checkpoints and writes: a `checkpointer`'s database (`tables`, as `sqlite` or `postgres`,
   with a `bookmark` to pass over what is unchanged), a `saver` object, or a `server`. `blobs` decodes their values.
2. In each thread, `interrupts` finds where a node asked, `fates` what became of that, and `pauses` makes one pause of
   each question. `static` finds the pauses that leave no interrupt.
3. The `ledger` turns pauses into records: `payloads` says what was proposed, and `answers` and `edits` what was
   decided. `executions` adds whether it then ran.
4. For actions, `trail` follows every tool call to its result, and `action_rows` writes them down.

`survey` takes each thread through steps 2 to 4.
"""
