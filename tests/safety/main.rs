//! Nothing is lost and nothing is wrong: kills, full disks, damage, other runs, and other machines.

mod annotation;
mod damage;
mod fixture;
mod folders;
mod kills;
#[cfg(unix)]
mod limits;
mod ownership;
mod sameness;
mod samples;
