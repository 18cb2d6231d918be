//! How many writes, or removals, may be in flight.

/// More than this only queues inside the API server.
pub const MAX_IN_FLIGHT: usize = 32;

/// Halved by a 429, and widened by one with each success.
pub struct Window(usize);

impl Default for Window {
    fn default() -> Self {
        Self(MAX_IN_FLIGHT)
    }
}

impl Window {
    pub fn has_room_beside(&self, in_flight: usize) -> bool {
        in_flight < self.0
    }

    pub fn widen(&mut self) {
        self.0 = (self.0 + 1).min(MAX_IN_FLIGHT);
    }

    pub fn narrow(&mut self) {
        self.0 = (self.0 / 2).max(1);
    }
}
