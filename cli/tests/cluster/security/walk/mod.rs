//! Every method and route on every port of a default cluster, called by those who may not.
//!
//! The ports come from the kernel, and the methods from the tables that the daemons dispatch by. So a
//! new one is walked without a change here, and must refuse until a list here says that it is open.
//!
//! - `scene` is the cluster, with what alice owns on it.
//! - `endpoints` lists the calls and makes them, with requests that `requests` builds.
//! - `strangers` have no good token, and a `neighbour` has one of his own.
//! - `passes` is the ports that take something other than a user's token.

mod endpoints;
mod neighbour;
mod passes;
mod requests;
mod scene;
mod strangers;
