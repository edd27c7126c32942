"""Plans what to do about the incidents, and then writes the plan as SQL."""
