"""A GStreamer element that prints each buffer's regions of interest as a line of JSON."""

import json

import gi

gi.require_versions({"Gst": "1.0", "GstBase": "1.0", "GstVideo": "1.0"})
from gi.repository import GLib, GObject, Gst, GstBase, GstVideo  # noqa: E402

Gst.init(None)
IDS = range(500)


class RegionPrinter(GstBase.BaseTransform):
    __gstmetadata__ = ("Region printer", "Filter", "For tests", "objectness")
    __gsttemplates__ = (
        Gst.PadTemplate.new("sink", Gst.PadDirection.SINK, Gst.PadPresence.ALWAYS, Gst.Caps.new_any()),
        Gst.PadTemplate.new("src", Gst.PadDirection.SRC, Gst.PadPresence.ALWAYS, Gst.Caps.new_any()),
    )

    def do_transform_ip(self, buffer):
        found = (GstVideo.buffer_get_video_region_of_interest_meta_id(buffer, number) for number in IDS)
        regions = {
            region.id: {
                "type": GLib.quark_to_string(region.roi_type),
                "xyxy": [region.x, region.y, region.x + region.w, region.y + region.h],
                "score": region.get_param("detection").get_value("confidence"),
            }
            for region in found
            if region
        }
        print(json.dumps(regions), flush=True)
        return Gst.FlowReturn.OK


GObject.type_register(RegionPrinter)
__gstelementfactory__ = ("regionprinter", Gst.Rank.NONE, RegionPrinter)
