//! An embeddable supervisor for fleets of coding agents.
