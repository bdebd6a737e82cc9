"""Evidence for the physicist: commissioning, the dose report and blinded reading."""
