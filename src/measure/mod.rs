//! Measuring on a Vulkan device.
