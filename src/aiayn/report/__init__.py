"""The report: its page, tables and figures, pictures of attention, and the paper's figures."""
