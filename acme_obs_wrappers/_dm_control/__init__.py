"""All that knows the insides of dm_control, which is never imported here."""
