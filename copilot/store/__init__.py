"""SQLite: sessions, the ticket ledger and the audit log."""
