"""Kerberos, tokens, wire encryption, encryption zones and credential stores."""
