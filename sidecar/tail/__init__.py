"""From files to whole lines, each handed over once."""
