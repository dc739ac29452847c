"""What a run shows and keeps as it goes: its log, its tables, its curves and its folder."""
