-- A sysbench script that runs one statement and prints its rows, with tabs between the columns.

sysbench.cmdline.options = {sql = {"The statement to run", ""}}

local function query()
	local result = sysbench.sql.driver():connect():query(sysbench.opt.sql)
	for _ = 1, result and result.nrows or 0 do
		print(table.concat(result:fetch_row(), "\t"))
	end
end

sysbench.cmdline.commands = {query = {query}}
