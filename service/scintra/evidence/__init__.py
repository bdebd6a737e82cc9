"""Evidence for the physicist: scores, reports and reading studies."""
