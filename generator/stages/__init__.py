"""One module a stage. Stages never import each other; `symact.pipeline` shows their order."""
