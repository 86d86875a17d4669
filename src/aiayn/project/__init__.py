"""Setting a project up: `init`, `configure`, `plan`, and the commands that edit params.yaml."""
