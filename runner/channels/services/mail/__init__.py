"""Mail: out over SMTP, and in over IMAP or by a signed request."""
