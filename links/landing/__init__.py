"""A lunar lander that finds its site from pictures that crossed a link.

`flight` moves it, `terrain` is what its camera sees, `frame_links` carry the frames, and `survey` turns them into a
belief. `guidance` has the reward, the keep rules and a classical law, and `policy` the learned one. `environment` joins
them for Gymnasium. `studies` has the sweeps, `site_search` finds a frame's place, and `timing` is the paper's analysis.
"""
