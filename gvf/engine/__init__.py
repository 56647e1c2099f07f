"""The one engine behind `gvf.Horde`, the server and `gvf replay`. `Engine.learn` is the way of a transition."""
