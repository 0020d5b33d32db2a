"""From a campaign file to results: settings, plan, tasks, runner and result store."""
