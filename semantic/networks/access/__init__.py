"""How one satellite sends several users' latents on one downlink: `base.Access` and a module for each family."""
