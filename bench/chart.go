package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// chart draws each row's ratio to its fastest peer, on a logarithmic scale.
func chart(results []result) []byte {
	const width, left, decade, step = 820, 230, 130, 22
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.fastestPeer() == nil })
	bottom := step * (len(results) + 2)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="%d" y="24" font-size="14" font-weight="600">Larder's throughput as a multiple of the fastest peer's</text>
`, width, bottom+step+8, left)
	for power := range 4 {
		svg = fmt.Appendf(svg, `<path d="M%d 36V%d" stroke="#d8dee4"/><text x="%[1]d" y="%[3]d" text-anchor="middle">%g×</text>`+"\n",
			left+power*decade, bottom, bottom+16, math.Pow10(power))
	}
	for i, r := range results {
		peer, y := r.fastestPeer(), step*(i+2)
		length := max(1, decade*math.Log10(r.ratioTo(peer)))
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="14" rx="2" fill="#2f7d5b"/>`+
			`<text x="%.0f" y="%[2]d">%.1[8]f× <tspan fill="#656d76">%s</tspan></text>`+"\n",
			left-8, y+11, html.EscapeString(r.name), left, y, length, left+length+6, r.ratioTo(peer), html.EscapeString(peer.name))
	}
	return append(svg, "</svg>\n"...)
}
