"""The findings: warnings, the comparison of the systems, the paper's questions, and plugins' claims."""
