"""The tables and sentences that people see. The page, the PDF, the workbook and the terminal only draw them."""
