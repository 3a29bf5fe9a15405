"""The events that an unmodified DraNet's text log holds."""
