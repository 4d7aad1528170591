//! A GitLab simulator and a scripted model, both served over HTTP.
