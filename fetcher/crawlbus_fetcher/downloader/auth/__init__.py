"""Signs in: forms, exported cookies, OAuth tokens, and the challenges of Digest, NTLM and Negotiate."""
