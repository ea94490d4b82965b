"""The analyst and the gate, measured alone on recorded dialogues. No answering model is called."""
