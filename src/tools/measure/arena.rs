//! Vulkan objects that are destroyed together.

use std::cell::RefCell;

use ash::prelude::VkResult;
use ash::vk;

use super::{Device, Error};

/// A function such as [`ash::Device::destroy_buffer`].
type Destroy<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks<'_>>);
type Destructor = Box<dyn FnOnce(&ash::Device)>;

/// The owner of a device's objects. Dropping it destroys them, the newest first.
pub(super) struct Arena<'d> {
    pub device: &'d Device,
    destructors: RefCell<Vec<Destructor>>,
}

impl<'d> Arena<'d> {
    pub fn new(device: &'d Device) -> Self {
        Self { device, destructors: RefCell::default() }
    }

    pub fn handle(&self) -> &'d ash::Device {
        &self.device.handle
    }

    /// Takes over an object that this device just made.
    pub fn keep<H: Copy + 'static>(&self, made: VkResult<H>, destroy: Destroy<H>) -> Result<H, Error> {
        let object = made?;
        // SAFETY: the object is the device's, and whoever submits work waits for it to end.
        self.destructors.borrow_mut().push(Box::new(move |device| unsafe { destroy(device, object, None) }));
        Ok(object)
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        self.destructors.take().into_iter().rev().for_each(|destroy| destroy(self.handle()));
    }
}
