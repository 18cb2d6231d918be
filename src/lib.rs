//! devapply
