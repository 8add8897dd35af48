package search_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/web/webtest"
)

func TestSearchLinksToEveryResourceKind(t *testing.T) {
	s := apptest.New(t)
	s.Write("restock", `description: "Buys from the shop"`, "return 1;")
	s.Call("records_append", apptest.Args{"stream": "shop_orders", "rows": []apptest.Args{{"item": "Kettle", "total": 1}}})
	s.Call("file_put", apptest.Args{"name": "reports/shop.csv", "text": "a"})
	s.Call("data_put", apptest.Args{"name": "targets", "value": apptest.Args{"note": webtest.Markup, "shops": 4}})
	s.CreateConnection("http", "shop", apptest.Args{"base_url": s.URL})
	browser, home := webtest.OpenBrowser(t, s)
	for link, heading := range map[string]string{"workflows": "restock", "streams": "shop_orders", "files": "reports/shop.csv", "documents": "targets", "connections": "shop"} {
		browser.Visit(home + "/search?q=shop")
		browser.Follow("#hits a[href*=" + link + "]")
		assert.Contains(t, browser.Text("main"), heading)
	}
	page := webtest.SignIn(t, s, apptest.Owner).Get("/search?q=shop").Body
	assert.Contains(t, page, "<mark>shop</mark>_orders")
	assert.Contains(t, page, "note: "+webtest.Markup+", <mark>shops</mark>: 4")
	browser.Visit(home + "/search?q=shop")
	browser.CheckAccessibility("search-all")
}
