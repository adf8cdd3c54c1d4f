//! Who is let in, and what each may do.

mod accounts;
mod blocks;
mod nodes;
mod overload;
mod ports;
mod walk;
mod web;
mod yarn;
