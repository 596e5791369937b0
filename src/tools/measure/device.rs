//! Finding a Vulkan device, and opening it with every feature that a shader might use.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use serde::{Deserialize, Serialize};

use super::{Error, Purpose};

/// The newest version whose features are known here.
const API_VERSION: u32 = vk::API_VERSION_1_3;

/// A Vulkan instance.
pub struct Vulkan {
    /// Its functions.
    pub instance: ash::Instance,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

/// A physical device, as users see it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct DeviceInfo {
    /// Its name.
    pub name: String,
    /// Its driver's name and version.
    pub driver: String,
    /// Whether it has `VK_KHR_pipeline_executable_properties`.
    pub has_statistics: bool,
    /// Whether it runs shaders on the CPU.
    #[serde(default)]
    pub is_software: bool,
}

/// An open device, with one queue.
pub struct Device {
    /// Its functions.
    pub handle: ash::Device,
    /// The hardware.
    pub physical: vk::PhysicalDevice,
    /// The family of its queue, which can run compute shaders, and draw if any can.
    pub queue_family: u32,
    /// What that queue can do.
    pub queue_properties: vk::QueueFamilyProperties,
    /// What the hardware can hold.
    pub limits: vk::PhysicalDeviceLimits,
    /// What it is.
    pub info: DeviceInfo,
    /// Whether one stage can be compiled with no other, through `VK_EXT_graphics_pipeline_library`.
    pub has_libraries: bool,
    /// The instance that it came from.
    pub vulkan: Vulkan,
}

impl Vulkan {
    /// Loads the system's Vulkan library.
    pub fn load() -> Result<Self, Error> {
        // SAFETY: the library is the system's Vulkan loader, and `_entry` outlives every use of the instance.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| Error::NoVulkan(error.to_string()))?;
        let application = vk::ApplicationInfo::default().application_name(c"eggshade").api_version(API_VERSION);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: `info` points only at `application`.
        match unsafe { entry.create_instance(&info, None) } {
            Ok(instance) => Ok(Self { instance, _entry: entry }),
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => Err(Error::NoVulkan("no driver is installed".into())),
            Err(error) => Err(Error::NoVulkan(error.to_string())),
        }
    }

    /// The devices, in the order of their numbers.
    pub fn devices(&self) -> Result<Vec<DeviceInfo>, Error> {
        self.physical_devices()?.into_iter().map(|physical| self.describe(physical)).collect()
    }

    /// Opens the device of this number in [`Vulkan::devices`]. One that is to run shaders on made-up data checks their accesses to buffers and images.
    pub fn open(self, number: usize, purpose: Purpose) -> Result<Device, Error> {
        let physical = self.physical_devices()?.get(number).copied();
        let physical = physical.ok_or_else(|| Error::NoDevice(format!("there is no Vulkan device {number}")))?;
        let (info, available) = (self.describe(physical)?, self.extensions(physical)?);
        let has = |name: &CStr| available.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        // SAFETY: `physical` is this instance's.
        let vk::PhysicalDeviceProperties { api_version: version, limits, .. } =
            unsafe { self.instance.get_physical_device_properties(physical) };
        if version < vk::API_VERSION_1_2 {
            return Err(Error::NoDevice(format!("{} has no Vulkan 1.2", info.name)));
        }

        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        if version >= vk::API_VERSION_1_3 {
            features = features.push_next(&mut v13);
        }
        let mut extensions = PLAIN_EXTENSIONS.to_vec();
        macro_rules! with_features {
            ($($extension:path => $structure:ident,)*) => {$(
                let mut structure = vk::$structure::default();
                if has($extension) {
                    extensions.push($extension);
                    features = features.push_next(&mut structure);
                }
            )*};
        }
        with_features! {
            khr::pipeline_executable_properties::NAME => PhysicalDevicePipelineExecutablePropertiesFeaturesKHR,
            ext::graphics_pipeline_library::NAME => PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT,
            ext::fragment_shader_interlock::NAME => PhysicalDeviceFragmentShaderInterlockFeaturesEXT,
            ext::shader_atomic_float::NAME => PhysicalDeviceShaderAtomicFloatFeaturesEXT,
            ext::shader_atomic_float2::NAME => PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
            ext::shader_image_atomic_int64::NAME => PhysicalDeviceShaderImageAtomicInt64FeaturesEXT,
            khr::acceleration_structure::NAME => PhysicalDeviceAccelerationStructureFeaturesKHR,
            khr::cooperative_matrix::NAME => PhysicalDeviceCooperativeMatrixFeaturesKHR,
            khr::fragment_shader_barycentric::NAME => PhysicalDeviceFragmentShaderBarycentricFeaturesKHR,
            khr::ray_query::NAME => PhysicalDeviceRayQueryFeaturesKHR,
            khr::shader_clock::NAME => PhysicalDeviceShaderClockFeaturesKHR,
            khr::shader_expect_assume::NAME => PhysicalDeviceShaderExpectAssumeFeaturesKHR,
            khr::shader_float_controls2::NAME => PhysicalDeviceShaderFloatControls2FeaturesKHR,
            khr::shader_subgroup_rotate::NAME => PhysicalDeviceShaderSubgroupRotateFeaturesKHR,
            khr::workgroup_memory_explicit_layout::NAME => PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
        }
        let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
        if purpose == Purpose::Running && has(ext::robustness2::NAME) {
            extensions.push(ext::robustness2::NAME);
            features = features.push_next(&mut robustness);
        }
        // SAFETY: the chain holds only structures that the device knows.
        unsafe { self.instance.get_physical_device_features2(physical, &mut features) };
        if purpose == Purpose::Statistics {
            switch_off_bounds_checks(&mut features);
        }

        // SAFETY: `physical` is this instance's.
        let families = unsafe { self.instance.get_physical_device_queue_family_properties(physical) };
        let able_to = |flags| families.iter().position(|family| family.queue_flags.contains(flags));
        let family = able_to(vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS).or(able_to(vk::QueueFlags::COMPUTE));
        let (queue_family, queue_properties) = (family.unwrap_or(0) as u32, families[family.unwrap_or(0)]);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let names: Vec<_> = extensions.into_iter().filter(|name| has(name)).map(CStr::as_ptr).collect();
        let create = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // SAFETY: everything that is asked for was reported, and all that `create` points at is still alive.
        let handle = unsafe { self.instance.create_device(physical, &create.push_next(&mut features), None) }
            .map_err(|error| Error::NoDevice(format!("cannot open {}: {error}", info.name)))?;
        let has_libraries = has(ext::graphics_pipeline_library::NAME);
        Ok(Device { handle, physical, queue_family, queue_properties, limits, info, has_libraries, vulkan: self })
    }

    fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>, Error> {
        // SAFETY: the instance is alive.
        match unsafe { self.instance.enumerate_physical_devices() } {
            // The loader answers so when each installed driver finds no hardware of its own.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Ok(Vec::new()),
            result => Ok(result?),
        }
    }

    fn extensions(&self, physical: vk::PhysicalDevice) -> Result<Vec<vk::ExtensionProperties>, Error> {
        // SAFETY: `physical` is this instance's.
        Ok(unsafe { self.instance.enumerate_device_extension_properties(physical) }?)
    }

    fn describe(&self, physical: vk::PhysicalDevice) -> Result<DeviceInfo, Error> {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
        // SAFETY: `physical` is this instance's, and a driver skips a structure that it does not know.
        unsafe { self.instance.get_physical_device_properties2(physical, &mut properties) };
        let statistics = Ok(khr::pipeline_executable_properties::NAME);
        Ok(DeviceInfo {
            name: text(properties.properties.device_name_as_c_str()),
            is_software: properties.properties.device_type == vk::PhysicalDeviceType::CPU,
            driver: format!("{} {}", text(driver.driver_name_as_c_str()), text(driver.driver_info_as_c_str())),
            has_statistics: self
                .extensions(physical)?
                .iter()
                .any(|known| known.extension_name_as_c_str() == statistics),
        })
    }
}

/// Extensions without features, which shaders use or other extensions need.
const PLAIN_EXTENSIONS: [&CStr; 6] = [
    khr::pipeline_library::NAME,
    khr::deferred_host_operations::NAME,
    khr::shader_non_semantic_info::NAME,
    ext::shader_stencil_export::NAME,
    ext::shader_subgroup_ballot::NAME,
    ext::shader_subgroup_vote::NAME,
];

/// Robust access adds instructions that are not the shader's, and most applications leave it off.
fn switch_off_bounds_checks(features: &mut vk::PhysicalDeviceFeatures2) {
    features.features.robust_buffer_access = vk::FALSE;
    let mut next = features.p_next.cast::<vk::BaseOutStructure>();
    // SAFETY: the chain was built by `push_next`, from structures that `features` borrows mutably, and each
    // structure's `s_type` names its type.
    unsafe {
        while !next.is_null() {
            if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES {
                (*next.cast::<vk::PhysicalDeviceVulkan13Features>()).robust_image_access = vk::FALSE;
            }
            next = (*next).p_next;
        }
    }
}

/// A string that the driver filled in.
pub(super) fn text<E>(string: Result<&CStr, E>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

impl DeviceInfo {
    /// The number of the device that `wanted` names, by its number or by a part of its name. With no wish, the first
    /// that has statistics, or for running shaders the first GPU.
    pub fn choose(devices: &[DeviceInfo], wanted: Option<&str>, purpose: Purpose) -> Result<usize, Error> {
        let is_preferred = |device: &DeviceInfo| match purpose {
            Purpose::Statistics => device.has_statistics,
            Purpose::Running => !device.is_software,
        };
        let number = match wanted {
            Some(wanted) => wanted.parse().ok().filter(|&number| number < devices.len()).or_else(|| {
                devices.iter().position(|device| device.name.to_lowercase().contains(&wanted.to_lowercase()))
            }),
            None => devices.iter().position(is_preferred).or((!devices.is_empty()).then_some(0)),
        };
        let names = || devices.iter().enumerate().map(|(number, device)| format!("{number} ({})", device.name));
        match number {
            Some(number) if devices[number].has_statistics || purpose == Purpose::Running => Ok(number),
            Some(number) => Err(format!(
                "{} gives no statistics: it lacks VK_KHR_pipeline_executable_properties; `--run` needs none",
                devices[number].name
            )),
            None if devices.is_empty() => Err("Vulkan finds no device".into()),
            None => Err(format!(
                "no Vulkan device matches `{}`: choose from {}",
                wanted.unwrap_or_default(),
                names().collect::<Vec<_>>().join(", ")
            )),
        }
        .map_err(Error::NoDevice)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: whoever makes an object of this device destroys it first.
        unsafe { self.handle.destroy_device(None) };
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: a `Device` owns its `Vulkan`, and is destroyed before its fields are.
        unsafe { self.instance.destroy_instance(None) };
    }
}
