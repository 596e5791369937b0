// Draws one picture with the shaders as glslang wrote them, and one with preshaders, and compares the two.
// Run it in the build directory. It needs Vulkan 1.3, and no window.

#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#include "disc.frag.spv.preshader.h"
#include "disc.vert.spv.preshader.h"

enum { SIDE = 256, PIXELS = SIDE * SIDE, BLOCKS = 3, VERTICES = 48 };
static const VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;

typedef struct {
    float proj[16], view[16], model[16];
    float to_light[4], tint[4];
    float time, gamma;
} Scene;

static const Scene SCENE = {
    .proj = {2, 0, 0, 0, 0, -2, 0, 0, 0, 0, -1.001f, -1, 0, 0, -0.1f, 0},
    .view = {1, 0, 0, 0, 0, 0.96f, 0.28f, 0, 0, -0.28f, 0.96f, 0, 0, 0, -3, 1},
    .model = {0.8f, 0.6f, 0, 0, -0.66f, 0.88f, 0, 0, 0, 0, 0.7f, 0, 0.1f, 0, 0, 1},
    .to_light = {1, 2, 3, 0},
    .tint = {1, 0.7f, 0.4f, 1},
    .time = 1.25f,
    .gamma = 2.2f,
};

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s failed\n", __LINE__, #holds), exit(2)))
#define CHECK(call) REQUIRE((call) >= VK_SUCCESS)

static VkPhysicalDevice gpu;
static VkDevice device;
static uint32_t queue_family;

static void open_device(void) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstance instance;
    CHECK(vkCreateInstance(
        &(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application}, NULL,
        &instance));
    uint32_t gpus = 1, families = 16;
    CHECK(vkEnumeratePhysicalDevices(instance, &gpus, &gpu));
    REQUIRE(gpus == 1);
    VkQueueFamilyProperties family[16];
    vkGetPhysicalDeviceQueueFamilyProperties(gpu, &families, family);
    while (!(family[queue_family].queueFlags & VK_QUEUE_GRAPHICS_BIT)) REQUIRE(++queue_family < families);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = queue_family,
                                     .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkPhysicalDeviceVulkan13Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                 .dynamicRendering = VK_TRUE};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(gpu, &info, NULL, &device));
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties has;
    vkGetPhysicalDeviceMemoryProperties(gpu, &has);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (has.memoryTypes[type].propertyFlags & flags) != flags)
        REQUIRE(++type < has.memoryTypeCount);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

typedef struct {
    VkBuffer handle;
    void *bytes;
} Buffer;

static Buffer mapped_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer buffer;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    CHECK(vkCreateBuffer(device, &info, NULL, &buffer.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.bytes));
    return buffer;
}

// A descriptor set with these uniform buffers at bindings 0, 1 and 2, and a pipeline layout for it.
static VkDescriptorSet bind_blocks(const Buffer blocks[BLOCKS], VkPipelineLayout *layout) {
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    VkDescriptorSetLayoutBinding bindings[BLOCKS];
    for (uint32_t i = 0; i < BLOCKS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, type, 1, VK_SHADER_STAGE_ALL_GRAPHICS, NULL};
    VkDescriptorSetLayoutCreateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .bindingCount = BLOCKS, .pBindings = bindings};
    VkDescriptorSetLayout set_layout;
    CHECK(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set_layout));
    VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
                                              .pSetLayouts = &set_layout};
    CHECK(vkCreatePipelineLayout(device, &layout_info, NULL, layout));
    VkDescriptorPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                            .poolSizeCount = 1, .pPoolSizes = &(VkDescriptorPoolSize){type, BLOCKS}};
    VkDescriptorPool pool;
    CHECK(vkCreateDescriptorPool(device, &pool_info, NULL, &pool));
    VkDescriptorSetAllocateInfo wanted = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, pool, 1, &set_layout};
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &wanted, &set));
    for (uint32_t i = 0; i < BLOCKS; i++) {
        VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, NULL, set, i, 0, 1, type,
                                      .pBufferInfo = &(VkDescriptorBufferInfo){blocks[i].handle, 0, VK_WHOLE_SIZE}};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
    return set;
}

static VkPipelineShaderStageCreateInfo load_stage(const char *path, VkShaderStageFlagBits stage) {
    static uint32_t words[1 << 16];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = fread(words, 1, sizeof words, file), .pCode = words};
    REQUIRE(feof(file) && !fclose(file));
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &info, NULL, &module));
    return (VkPipelineShaderStageCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = stage,
                                             .module = module, .pName = "main"};
}

static VkPipeline make_pipeline(const char *vertex, const char *fragment, VkPipelineLayout layout) {
    VkPipelineShaderStageCreateInfo stages[] = {load_stage(vertex, VK_SHADER_STAGE_VERTEX_BIT),
                                                load_stage(fragment, VK_SHADER_STAGE_FRAGMENT_BIT)};
    VkGraphicsPipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        &(VkPipelineRenderingCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO, .colorAttachmentCount = 1,
                                         .pColorAttachmentFormats = &FORMAT},
        .stageCount = 2,
        .pStages = stages,
        .pVertexInputState =
            &(VkPipelineVertexInputStateCreateInfo){.sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO},
        .pInputAssemblyState =
            &(VkPipelineInputAssemblyStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                                                      .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState =
            &(VkPipelineViewportStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, NULL, 0, 1,
                                                 &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, 1,
                                                 &(VkRect2D){{0, 0}, {SIDE, SIDE}}},
        .pRasterizationState =
            &(VkPipelineRasterizationStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                                                      .lineWidth = 1},
        .pMultisampleState =
            &(VkPipelineMultisampleStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                                                    .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState =
            &(VkPipelineColorBlendStateCreateInfo){
                VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = 1,
                .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}},
        .layout = layout,
    };
    VkPipeline pipeline;
    CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

static const VkImageSubresourceRange WHOLE_IMAGE = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static VkImage make_target(VkImageView *view) {
    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, NULL, 0, VK_IMAGE_TYPE_2D, FORMAT, {SIDE, SIDE, 1},
                              .mipLevels = 1, .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
                              .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VkImage image;
    CHECK(vkCreateImage(device, &info, NULL, &image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image, &needs);
    CHECK(vkBindImageMemory(device, image, allocate(needs, 0), 0));
    VkImageViewCreateInfo view_info = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, NULL, 0, image, VK_IMAGE_VIEW_TYPE_2D,
                                       FORMAT, .subresourceRange = WHOLE_IMAGE};
    CHECK(vkCreateImageView(device, &view_info, NULL, view));
    return image;
}

// Waits for all that came before, and leaves the image in the general layout.
static void barrier(VkCommandBuffer commands, VkImage image, VkImageLayout old) {
    const VkAccessFlags writes = VK_ACCESS_MEMORY_WRITE_BIT, all = writes | VK_ACCESS_MEMORY_READ_BIT;
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, all};
    VkImageMemoryBarrier layout = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, writes, all, old,
                                   VK_IMAGE_LAYOUT_GENERAL, .image = image, .subresourceRange = WHOLE_IMAGE};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, NULL, 1,
                         &layout);
}

// The picture, with four bytes a pixel.
static const unsigned char *draw(const char *vertex, const char *fragment, const Buffer blocks[BLOCKS]) {
    VkPipelineLayout layout;
    VkDescriptorSet set = bind_blocks(blocks, &layout);
    VkImageView view;
    VkImage image = make_target(&view);
    Buffer picture = mapped_buffer(4 * PIXELS, VK_BUFFER_USAGE_TRANSFER_DST_BIT);

    VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, 0, queue_family};
    VkCommandPool pool;
    CHECK(vkCreateCommandPool(device, &pool_info, NULL, &pool));
    VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool,
                                          .commandBufferCount = 1};
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &wanted, &commands));
    CHECK(vkBeginCommandBuffer(commands,
                               &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    barrier(commands, image, VK_IMAGE_LAYOUT_UNDEFINED);
    VkRenderingAttachmentInfo target = {VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO, NULL, view,
                                        VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    vkCmdBeginRendering(commands, &(VkRenderingInfo){VK_STRUCTURE_TYPE_RENDERING_INFO, .renderArea.extent = {SIDE, SIDE},
                                                     .layerCount = 1, .colorAttachmentCount = 1,
                                                     .pColorAttachments = &target});
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, make_pipeline(vertex, fragment, layout));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, NULL);
    vkCmdDraw(commands, VERTICES, 1, 0, 0);
    vkCmdEndRendering(commands);
    barrier(commands, image, VK_IMAGE_LAYOUT_GENERAL);
    VkBufferImageCopy copy = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {SIDE, SIDE, 1}};
    vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, picture.handle, 1, &copy);
    barrier(commands, image, VK_IMAGE_LAYOUT_GENERAL);
    CHECK(vkEndCommandBuffer(commands));

    VkQueue queue;
    vkGetDeviceQueue(device, queue_family, 0, &queue);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    return picture.bytes;
}

int main(void) {
    open_device();
    const Buffer blocks[BLOCKS] = {
        mapped_buffer(sizeof SCENE, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
        mapped_buffer(disc_vert_preshader_size, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
        mapped_buffer(disc_frag_preshader_size, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
    };
    memcpy(blocks[0].bytes, &SCENE, sizeof SCENE);
    const unsigned char *plain = draw("disc.vert.plain.spv", "disc.frag.plain.spv", blocks);

    // All that preshaders add to a frame. They read the program's own copy, since mapped memory is slow to read.
    disc_vert_preshader(&SCENE, blocks[1].bytes);
    disc_frag_preshader(&SCENE, blocks[2].bytes);
    const unsigned char *optimized = draw("disc.vert.spv", "disc.frag.spv", blocks);

    int covered = 0, different = 0;
    for (int pixel = 0; pixel < 4 * PIXELS; pixel += 4) {
        int differs = 0;
        for (int at = pixel; at < pixel + 4; at++) differs |= abs(plain[at] - optimized[at]) > 1;
        covered += plain[pixel + 3] != 0;
        different += differs;
    }
    printf("%d pixels are covered, and %d differ by more than 1 in 255\n", covered, different);
    // A last bit of a position can move a pixel across an edge.
    return covered > PIXELS / 10 && different <= covered / 1000 ? 0 : 1;
}
