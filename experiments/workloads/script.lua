-- Requests of the kind that a scripted proxy serves, for ever.  Each ends in one clock().
local Order = {}
Order.__index = Order

function Order:render()
	return string.format("<li id=%d>%s: %.2f</li>", self.number, self.name:upper(), self.total)
end

local function serve(number)
	local query, orders, page = {}, {}, {}
	for key, value in ("user=u" .. number .. "&page=3&sort=total"):gmatch("(%w+)=(%w+)") do
		query[key] = value
	end
	for i = 1, 16 do
		orders[i] = setmetatable({ total = number * i % 97 / 4, name = "item" .. i, number = i }, Order)
	end
	table.sort(orders, function(a, b) return a[query.sort] < b[query.sort] end)
	for order in coroutine.wrap(function() for i = 1, 4 do coroutine.yield(orders[i]) end end) do
		page[#page + 1] = order:render()
	end
	pcall(error, "missing")
	return (table.concat(page):gsub("[<>]", { ["<"] = "&lt;", [">"] = "&gt;" }))
end

for request = 1, math.maxinteger do
	serve(request)
	os.clock()
end
