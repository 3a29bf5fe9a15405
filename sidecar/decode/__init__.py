"""From lines to events. No driver's wording is known here."""
