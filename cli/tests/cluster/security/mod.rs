//! Who is let in, and what each may do.

mod web;
mod yarn;
mod accounts;
mod nodes;
mod overload;
mod ports;
mod walk;
mod blocks;
