package examples

import _ "embed"

// DashboardHTML is a hosted page over the stream orders.
//
//go:embed orders-dashboard/index.html
var DashboardHTML string

// DashboardReads is what that page declares, as JSON.
//
//go:embed orders-dashboard/reads.json
var DashboardReads []byte
